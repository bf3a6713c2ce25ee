#include <glib.h>

#include "host.h"

static void test_kernels_that_lock_up(void) {
    g_assert_true(host_kernel_can_lock_up("6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)"));
    g_assert_false(host_kernel_can_lock_up("6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-2 (2023-07-27)"));
    g_assert_true(host_kernel_can_lock_up("6.2.16", "#1 SMP"));
    g_assert_false(host_kernel_can_lock_up("6.3.10-arch1", "#1 SMP"));
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/host/kernels-that-lock-up", test_kernels_that_lock_up);
    return g_test_run();
}
