#include "plan/places.h"
