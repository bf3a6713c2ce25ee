/* A libjvm.so whose tables are rubbish: each entry is the same, and full of wild pointers. */
#include <stdint.h>

static const void *RUBBISH[] = {"CodeBlob", (void *)8, (void *)-1, RUBBISH, "\xff\033[2J", 0};

const void *gHotSpotVMStructs = RUBBISH;
const void *gHotSpotVMTypes = RUBBISH;
uint64_t gHotSpotVMStructEntryArrayStride = 0;
uint64_t gHotSpotVMStructEntryFieldNameOffset = 32;
uint64_t gHotSpotVMStructEntryTypeStringOffset = 16;
uint64_t gHotSpotVMTypeEntryArrayStride = 8;
