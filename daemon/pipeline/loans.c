#include "loans.h"

void loans_begin(Loans *loans, Loan *loan, const uint8_t *bytes, size_t size_bytes) {
    *loan = (Loan){{.data = loan}, bytes, size_bytes};
    g_queue_push_tail_link(&loans->open, &loan->link);
}

void loans_end(Loans *loans, Loan *loan) {
    if (loan->is_copy) {
        g_free((void *)loan->bytes);
        return;
    }
    g_queue_unlink(&loans->open, &loan->link);
    if (!loans->open.length)
        capture_release(loans->capture);
}

void loans_tend(Loans *loans) {
    if (loans->open.length && !capture_is_crowded(loans->capture))
        return;
    for (GList *link; (link = g_queue_pop_head_link(&loans->open));) {
        Loan *loan = link->data;

        loan->bytes = g_memdup2(loan->bytes, loan->size_bytes);
        loan->is_copy = true;
    }
    capture_release(loans->capture);
}
