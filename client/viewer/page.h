/* The viewer as one HTML document, which loads nothing else. */
#pragma once

#include "profile.h"

/* For the gateway, which it then asks for its data. */
GBytes *page_make(void);

/* With all its data within it. */
GBytes *page_encode(const Profile *profile, int value_index);
