#include "amendment.h"

static uint32_t count_promised(const Segment *segment, uint32_t first_node, uint32_t end_node) {
    uint32_t n_promised = 0;

    for (uint32_t i = MAX(first_node, 1); i < end_node; i++)
        n_promised += frame_is_promised(segment->nodes[i].frame);
    return n_promised;
}

void amendment_extend(Amendment *amendment, const Span *span) {
    amendment->n_promised += count_promised(span->segment, amendment->n_nodes, span->n_nodes);
    amendment->n_nodes = span->n_nodes;
    amendment->end = span->segment->n_before + span->n_samples;
}

void amendment_apply(const Amendment *amendment, Store *store, Archive *archive, int64_t boot, int level) {
    g_autoptr(GArray) spans = store_take_from(store, amendment->first);
    const Span *span = (const Span *)spans->data;

    if (!spans->len || span->is_held || span->segment->n_before > amendment->first ||
        count_promised(span->segment, 0, amendment->n_nodes) == amendment->n_promised)
        return;
    BlockWriter *writer = block_writer_new(false);
    for (uint64_t i = amendment->first; i < amendment->end; i++)
        block_writer_add(writer, span->segment, &span->segment->samples[i - span->segment->n_before]);
    archive_run(archive, "BEGIN", "");
    archive_delete_block(archive, amendment->block);
    archive_add_piece(archive, amendment->block, boot, amendment->kind->name, writer, level);
    archive_finish(archive);
    block_writer_free(writer);
}
