/* What the page asks for. Its numbers are those of the terminal's reports. */
#pragma once

#include "provider.h"
#include "sheet.h"

enum {
    TIMELINE_STEPS = 240
};

typedef struct {
    const Question *question;
    int64_t base_since_ns; /* of a window to compare with, or 0 */
    int64_t base_until_ns;
    bool is_inverted;
    bool is_final; /* it cannot be asked again in another way, so it has the flame graph both ways up */
} ViewOrder;

typedef struct {
    const char *name;
    int (*make)(const Provider *provider, const ViewOrder *order, json_t **ret);
} View;

/* Ends with a row that has no name. */
extern const View VIEWS[];
