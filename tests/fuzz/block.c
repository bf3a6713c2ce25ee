/* A piece of the history, with a checksum that is right whatever it holds. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "block_reader.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(ZSTD_DCtx) decompressor = ZSTD_createDCtx();
    g_autoptr(Segment) segment = NULL;

    if (!bytes)
        return 0;
    uint32_t checksum = XXH32(bytes, size, 0);
    GByteArray *piece = g_byte_array_append(g_byte_array_new(), (const uint8_t *)&checksum, sizeof checksum);

    g_ptr_array_add(pieces, g_byte_array_free_to_bytes(g_byte_array_append(piece, bytes, size)));
    if (block_read(pieces, NULL, decompressor, &segment) < 0)
        return 0;
    for (const Sample *sample = segment->samples; sample < segment->samples + segment->n_samples; sample++) {
        g_assert_nonnull(segment->origins[sample->origin]->labels);
        g_assert_true(!sample->node || segment->nodes[sample->node].caller < sample->node);
    }
    return 0;
}
