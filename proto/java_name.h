/* From the JVM's internal names to those of Java source. */
#pragma once

#include "cursor.h"

/* From the JVM's modified UTF-8. NULL if the bytes are no such text, or the cursor has failed. */
char *java_name_decode(Cursor bytes);

/*
 * As in `java.util.HashMap$Node` or `byte[]`. What the JVM adds to a hidden class to make it unique differs from run
 * to run, and is left out.
 */
char *java_name_of_class(const char *internal);
