/* Works out, from the file, what is at one place in it: its function and its unwind rule. Tables load on first use. */
#pragma once

#include "counters.h"
#include "frame.h"
#include "image.h"
#include "rule.h"

typedef struct Survey Survey;

/* How to reach a file, and the root under which its debug file may be. */
typedef struct {
    int fd;
    int (*open_root)(void *context);
    void *context;
} Access;

/* How a walk came to a place. Unless it was interrupted there, the place is the last byte before a return address. */
typedef enum {
    ARRIVAL_INTERRUPT,
    ARRIVAL_RETURN,
    ARRIVAL_GUESS, /* only for this is RULE_AFTER_CALL sure to be worked out */
    N_ARRIVALS,
} Arrival;

typedef struct {
    Frame *frame;
    Rule rule;
} Site;

/* NULL if it is no ELF file. */
Survey *survey_new(int fd, const char *path, Counters *counters);
void survey_free(Survey *survey);

Module *survey_module(const Survey *survey);
bool survey_is_damaged(const Survey *survey);
size_t survey_size_bytes(const Survey *survey);

/* Until it is, a later look at a place may find out more. */
bool survey_is_loaded(const Survey *survey);

/*
 * The caller owns the frame. `full` is set for a RULE_FULL. With a negative `access->fd`, the place is named by its
 * offset.
 */
Site survey_site(Survey *survey, const Access *access, uint64_t offset, Arrival arrival, FullRule *full);
