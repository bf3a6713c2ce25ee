/* What the daemon asks of the kernel and the allocator for itself. */
#pragma once

/* Before any thread is started. What is refused is done without. */
void posture_take(void);
