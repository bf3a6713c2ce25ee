/* How long profctl waits for a daemon or a JVM that gives no sign of life. Longer waits are multiples of it. */
#pragma once

#define PATIENCE_VARIABLE "PROFD_TIMEOUT"

/* Fails if the variable is set to what is no duration. */
int patience_check(void);

int patience_ms(void);

/* Has a send or a receive on the socket fail with -EAGAIN after that long. */
void patience_apply(int fd);
