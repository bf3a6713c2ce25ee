#include "exchange.h"

void exchange_clear(Exchange *exchange) {
    g_clear_pointer(&exchange->warnings, g_ptr_array_unref);
    g_clear_pointer(&exchange->cgroup, g_free);
    g_clear_pointer(&exchange->container, g_free);
}

void exchange_warn(Exchange *exchange, const char *format, ...) {
    va_list arguments;

    if (!exchange->warnings)
        exchange->warnings = g_ptr_array_new_with_free_func(g_free);
    va_start(arguments, format);
    g_ptr_array_add(exchange->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

void exchange_warn_of_losses(Exchange *exchange, uint64_t n_samples) {
    if (n_samples)
        exchange_warn(exchange,
                      "there is a gap: the daemon fell behind, and lost %" G_GUINT64_FORMAT
                      " of the machine's samples around that time",
                      n_samples);
}

int exchange_send(Exchange *exchange, Wire__Response response) {
    g_autoptr(GPtrArray) warnings = g_steal_pointer(&exchange->warnings);

    response.n_warnings = warnings ? warnings->len : 0;
    response.warnings = warnings ? (char **)warnings->pdata : NULL;
    return framing_send(exchange->fd, &response.base, -1);
}

int exchange_refuse(Exchange *exchange, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return exchange_send(exchange, RESPONSE(ERROR, error, message));
}
