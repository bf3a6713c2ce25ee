/* From the name that a user types to a function of a profile. */
#pragma once

#include "profile.h"

/* The whole name, or the end of only one, after a `.` or `::`. Otherwise it fails, and suggests the nearest. */
int function_choose(const Profile *profile, const char *typed, char **ret_name);

/* Whether that is a class and its method, and so cannot also be the name of an inlined native function. */
bool function_is_java(const Profile *profile, const char *typed);

/* Fails in the same way unless a function's name matches. */
int function_check_pattern(const Profile *profile, const GRegex *pattern);
