#include "delivery.h"

#include "export.h"

Delivery delivery_begin(Exchange *exchange, const Kind *kind, const Wire__Detail *detail, unsigned frequency_hz) {
    unsigned mean_hz = frequency_hz ? frequency_hz : exchange->service->settings->frequency_hz;

    /* The other kinds have no fixed period. Their values are scaled already. */
    return (Delivery){exchange, kind, detail,
                      builder_new(kind, kind->id == KIND_CPU || kind->is_wait ? (int64_t)NS_PER_SECOND / mean_hz : 1)};
}

void delivery_clear(Delivery *delivery) {
    builder_free(delivery->builder);
}

static ProtobufCBinaryData borrow(GBytes *bytes) {
    return (ProtobufCBinaryData){g_bytes_get_size(bytes), (uint8_t *)g_bytes_get_data(bytes, NULL)};
}

static int send_parts(Delivery *delivery, bool is_ending) {
    for (;;) {
        g_autoptr(GBytes) part = builder_take_part(delivery->builder, is_ending);
        int r = part ? framing_send(delivery->exchange->fd, &RESPONSE(PART, part, borrow(part)).base, -1) : 0;

        if (!part || r < 0)
            return r;
    }
}

static bool counts_samples(const Kind *kind) {
    return kind->is_timeline || g_str_equal(kind->count.type, "samples");
}

static int add_span(void *context, const Span *span) {
    Delivery *delivery = context;

    SPAN_FOREACH (span, sample) {
        if (counts_samples(delivery->kind))
            break;
        delivery->weight += (double)sample->weight;
        delivery->squares += (double)sample->weight * (double)sample->weight;
    }
    export_span(span, delivery->detail, delivery->builder);
    return send_parts(delivery, false);
}

Visitor delivery_visitor(Delivery *delivery) {
    return (Visitor){add_span, delivery};
}

int delivery_end(Delivery *delivery, int64_t since_ns, int64_t until_ns) {
    const GPtrArray *warnings = delivery->exchange->warnings;

    for (guint i = 0; warnings && i < warnings->len; i++)
        builder_comment(delivery->builder, warnings->pdata[i]);
    if (delivery->weight) {
        g_autofree char *usual = g_strdup_printf(USUAL_WEIGHT "%.0f", delivery->squares / delivery->weight);
        builder_comment(delivery->builder, usual);
    }
    int r = send_parts(delivery, true);
    if (r < 0)
        return r;
    /* Collectors take a duration to mean that the values are a difference. */
    g_autoptr(GBytes) end =
        builder_take_end(delivery->builder, since_ns, delivery->kind->id == KIND_LIVE ? 0 : until_ns - since_ns);
    return exchange_send(delivery->exchange, RESPONSE(PROFILE, profile, borrow(end)));
}
