/*
 * Stacks that are still in the rings. Unwinding touches little of a stack, so it is read where BPF put it. The rings
 * get their room back when no loan is left, or, if that takes too long, by copying those that are. The caller
 * serialises.
 */
#pragma once

#include "capture.h"

typedef struct {
    GList link;
    const uint8_t *bytes; /* changes if they are copied. What was read of them meanwhile is then worthless. */
    size_t size_bytes;
    bool is_copy;
} Loan;

typedef struct {
    Capture *capture;
    GQueue open;
} Loans;

void loans_begin(Loans *loans, Loan *loan, const uint8_t *bytes, size_t size_bytes);
void loans_end(Loans *loans, Loan *loan);

/* Call it after each drain. */
void loans_tend(Loans *loans);
