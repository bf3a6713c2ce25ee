/* The state of the interpreter's frame at each of its instructions, and how to leave it. */
#pragma once

#include "jvm.h"
#include "walk.h"

/* The registers that a walk through Java frames carries. */
typedef struct {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
} JavaCaller;

typedef enum {
    INTERPRETER_BODY,     /* the frame is whole */
    INTERPRETER_ARRIVING, /* in a method's entry, before there is a frame */
    INTERPRETER_BUILDING, /* in a method's entry, with the frame pointer set */
    INTERPRETER_LEAVING,  /* the frame is gone */
} InterpreterPhase;

typedef struct {
    uint64_t method;
    uint64_t bytecode; /* its address, or 0 */
    JavaCaller caller;
} InterpretedFrame;

/* Of ranges: the entries of methods. NULL if they cannot be read. */
GArray *interpreter_read_entries(Jvm *jvm);

InterpreterPhase interpreter_phase(Jvm *jvm, GArray *entries, uint64_t pc);

/* Reads a whole frame from the stack. False if there is none at that frame pointer. */
bool interpreter_read_frame(const Jvm *jvm, const Walk *walk, JavaCaller at, InterpretedFrame *frame);

enum {
    MAX_INTERPRETED_GUESSES = 8
};

/* The ways in which the walk's frame can be read, the likeliest first. Returns how many there are. */
unsigned interpreter_guess(Jvm *jvm, const Walk *walk, InterpreterPhase phase, InterpretedFrame *guesses);

/* The bytecode that the innermost interpreted frame is at, which is newer than the one in the frame. 0 if unknown. */
uint64_t interpreter_live_bytecode(const Walk *walk);
