/* The text that flame graph tools read: a line for each stack, root first, with its weight. */
#pragma once

#include "profile.h"

GBytes *folded_encode(const Profile *profile, int value_index);
