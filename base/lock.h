#pragma once

#include <glib.h>

/* Holds a GMutex until the end of the block. */
#define LOCK_SCOPE(mutex) G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(mutex)
