"""The fixture `dev`: a user with an identity for git, in a new repository."""

import pytest
from support.guard import IDENTITY


@pytest.fixture
def dev(user):
    user.write(user.home / ".gitconfig", IDENTITY)
    user.sh("git init -q -b main", check=True)
    return user
