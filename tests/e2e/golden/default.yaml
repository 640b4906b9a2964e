# No policy of the user's.
workspace: live
