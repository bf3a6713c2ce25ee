/* A flame graph as a picture, with no script. */
#pragma once

#include "profile.h"

GBytes *svg_encode(const Profile *profile, int value_index);
