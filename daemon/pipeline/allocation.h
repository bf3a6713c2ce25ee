/* An allocation's stack is taken within the allocator. These make it end where the program asked for the memory. */
#pragma once

#include "stack.h"

void allocation_trim_native(Stack *stack);

/* `class` may be NULL. */
void allocation_trim_java(Stack *stack, Frame *class);
