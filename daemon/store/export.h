/* Spans of samples into a profile, in no more detail than is asked for. */
#pragma once

#include "builder.h"
#include "span.h"
#include "wire.pb-c.h"

/* `detail` may be NULL, for all there is. */
void export_span(const Span *span, const Wire__Detail *detail, Builder *builder);
