#include "span.h"

uint64_t query_since_ns(const Query *query, int64_t offset_ns) {
    return query->since_ns > offset_ns ? (uint64_t)query->since_ns - offset_ns : 0;
}

uint64_t query_until_ns(const Query *query, int64_t offset_ns) {
    return query->until_ns > offset_ns ? (uint64_t)query->until_ns - offset_ns : 0;
}

int span_visit(Span span, const Query *query, Visitor visitor) {
    g_autofree bool *has_origin = g_new(bool, span.n_origins);
    bool has_any = false;

    for (uint32_t i = 0; i < span.n_origins; i++)
        has_any |= has_origin[i] = selector_matches(&query->selector, span.segment->origins[i]);
    span.has_origin = has_origin;
    span.times = query->times;
    span.cut_since_ns = query_since_ns(query, span.offset_ns);
    span.cut_until_ns = query->cut_ns ? MAX(query->cut_ns - span.offset_ns, 1) : 0;
    return has_any ? visitor.visit(visitor.context, &span) : 0;
}
