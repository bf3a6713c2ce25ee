/* chain SECONDS: spends its time in main > outer > middle > LEAF. */
#include "workload.h"

#ifndef LEAF
#define LEAF leaf
#endif

DISTINCT static void LEAF(double seconds) {
    burn(seconds);
}

DISTINCT static void middle(double seconds) {
    LEAF(seconds);
    KEEP_FRAME();
}

DISTINCT static void outer(double seconds) {
    middle(seconds);
    KEEP_FRAME();
}

int main(int argc, char **argv) {
    outer(number_argument(argc, argv, 1));
    return 0;
}
