/* The faults that `diagnose` knows. */
#pragma once

#include "subject.h"

typedef struct {
    double size;      /* about the CPUs, or the threads, that the fault keeps busy or waiting */
    char *evidence;   /* NULL if there is no such fault */
    char *function;   /* for the next command, or NULL */
    const char *next; /* if it is not the fault's */
} Finding;

typedef struct Fault Fault;

typedef enum {
    NEXT_OF_WINDOW, /* it takes the same samples */
    NEXT_OF_PAST,   /* the same process and time */
    NEXT_OF_NOW,
} NextScope;

struct Fault {
    const char *name;
    const char *title;
    Finding (*check)(const Fault *fault, const Subject *subject);
    double threshold;
    double urgency;   /* times a finding's size gives its rank */
    const char *next; /* profctl's command, which a finding's function follows if it ends in a space */
    NextScope scope;
    HeapId heap;        /* for a fault about a share of the CPU time */
    const char *phrase; /* which ends with the heaviest name in that heap, if it ends in a space */
};

/* Ends with a row that has no name. */
extern const Fault FAULTS[];
