#include <errno.h>
#include <math.h>

#include "block_reader.h"
#include "block_writer.h"
#include "leb128.h"

static uint64_t draw(unsigned n_bits) {
    return ((uint64_t)(uint32_t)g_test_rand_int() << 32 | (uint32_t)g_test_rand_int()) >>
           (64 - g_test_rand_int_range(1, (int)n_bits + 1));
}

static char *draw_text(unsigned n_bits) {
    uint64_t number = draw(n_bits);

    return number ? g_strdup_printf("t%" G_GUINT64_FORMAT, number) : g_strdup("");
}

static Frame *draw_frame(void) {
    g_autofree char *path = draw_text(2), *name = draw_text(4), *other = draw_text(5);
    g_autoptr(Module) module = module_new(path, path, draw(1));
    g_autoptr(Function) function = function_new(name, draw(1) ? other : NULL, path, draw(1));
    Line lines[] = {{function, draw(2)}, {function, draw(1) ? draw(32) : 0}};

    module->stamp = draw(1) * UINT64_MAX;
    return frame_new(module, draw(1) ? draw(64) : 0, lines, 1 + draw(1));
}

static Segment *draw_segment(Frame **frames, size_t n_frames) {
    g_autoptr(Stack) stack = stack_new();
    Segment *segment = segment_new(2 << 20);

    for (int i = 0; i < 500; i++) {
        g_autofree char *text = draw_text(2);
        g_autoptr(Labels) labels =
            labels_new((const char *[]){"unit", text, "yet to be invented", draw(1) ? text : NULL}, 2);
        g_autoptr(Origin) origin = origin_new(
            &(struct record){
                .pid = draw(3), .tid = draw(1), .start_time_ns = draw(2), .owner = {draw(1) - 1, 7}, .comm = "name"},
            labels, draw(1) ? frames[draw(2)]->module : NULL);

        stack_reset(stack);
        stack->is_complete = draw(1);
        for (uint64_t depth = draw(4); depth--;)
            stack_push(stack, frames[draw(6) % n_frames]);
        segment_add(segment, (Sample){draw(40) * TIME_STEP_NS, draw(64), (float)draw(30) / 3}, origin, stack);
    }
    return segment;
}

static void describe(const Segment *segment, GString *text) {
    for (const Sample *sample = segment->samples; sample < segment->samples + segment->n_samples; sample++) {
        const Origin *origin = segment->origins[sample->origin];
        g_autofree char *labels = g_strjoinv(",", origin->labels->texts);

        g_string_append_printf(text, "\n%lu %lu %a %d %d, %d %d %lu %u %u %s %s %s:", sample->time_ns, sample->weight,
                               sample->count, sample->is_complete, sample->is_named, origin->pid, origin->tid,
                               origin->start_time_ns, origin->owner.uid, origin->owner.gid, origin->comm, labels,
                               origin->program ? origin->program->path : "-");
        for (uint32_t node = sample->node; node; node = segment->nodes[node].caller) {
            const Frame *frame = segment->nodes[node].frame;

            g_string_append_printf(text, " %s %s %d %lu %lu", frame->module->path, frame->module->build_id,
                                   frame->module->has_offsets, frame->module->stamp, frame->offset);
            for (const Line *line = frame->lines; line < frame->lines + frame->n_lines; line++)
                g_string_append_printf(text, "/%s|%s|%s|%u", line->function->name, line->function->system_name,
                                       line->function->file, line->number);
        }
    }
}

static void test_round_trip(void) {
    g_autoptr(ZSTD_DCtx) decompressor = ZSTD_createDCtx();

    for (int round = 0; round < 40; round++) {
        g_autoptr(GPtrArray) frames = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref);
        g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        g_autoptr(GString) written = g_string_new(NULL), read = g_string_new(NULL);
        g_autoptr(Segment) copy = NULL;
        BlockWriter *writer = block_writer_new(round % 2);

        for (int i = 0; i < 64; i++)
            g_ptr_array_add(frames, draw_frame());
        for (int n_left = 3; n_left--; block_writer_leave(writer)) {
            g_autoptr(Segment) segment = draw_segment((Frame **)frames->pdata, frames->len);

            for (uint32_t i = 0; i < segment->n_samples; i++) {
                block_writer_add(writer, segment, &segment->samples[i]);
                if (g_test_rand_int_range(0, 100) == 0)
                    g_ptr_array_add(pieces, block_writer_take_piece(writer, 1));
            }
            describe(segment, written);
        }
        g_ptr_array_add(pieces, block_writer_take_piece(writer, 1));
        block_writer_free(writer);
        g_assert_cmpint(block_read(pieces, NULL, decompressor, &copy), ==, 0);
        describe(copy, read);
        g_assert_cmpstr(read->str, ==, written->str);
    }
}

/* Each writer hashes with a seed of its own. */
static void test_functions_that_are_nearly_equal(void) {
    g_autoptr(ZSTD_DCtx) decompressor = ZSTD_createDCtx();
    g_autoptr(Module) module = module_new("", "", false);
    g_autoptr(Function) first = function_new("", "t14", "t1", false), second = function_new("", "t15", "t1", true);
    Frame *frame = frame_new(module, 0, (Line[]){{first}, {second}}, 2);
    g_autoptr(Segment) segment = draw_segment((Frame *[]){frame, frame, frame, frame}, 4);
    const Sample *sample = segment->samples;

    while (!sample->node)
        sample++;
    for (int round = 0; round < 2000; round++) {
        g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
        g_autoptr(Segment) copy = NULL;
        BlockWriter *writer = block_writer_new(false);

        block_writer_add(writer, segment, sample);
        g_ptr_array_add(pieces, block_writer_take_piece(writer, 1));
        block_writer_free(writer);
        g_assert_cmpint(block_read(pieces, NULL, decompressor, &copy), ==, 0);
        g_assert_cmpstr(copy->nodes[copy->samples->node].frame->lines[0].function->system_name, ==, "t14");
    }
    frame_unref(frame);
}

/* One stack of new frames. All columns but one are left out. */
static int read_blank_piece(uint32_t n_origins, uint32_t n_frames) {
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    g_autoptr(ZSTD_DCtx) decompressor = ZSTD_createDCtx();
    g_autoptr(GString) blank = g_string_new(NULL), lengths = g_string_new(NULL);
    g_autoptr(Segment) segment = NULL;
    GString *columns[N_COLUMNS];

    for (Column column = 0; column < N_COLUMNS; column++)
        columns[column] = column == COLUMN_CHAIN_LENGTHS ? lengths : blank;
    for (uint32_t i = 0; i < n_origins; i++)
        leb128_append(lengths, i ? 0 : 2 * n_frames);
    g_ptr_array_add(pieces, piece_pack(n_origins, n_origins, columns, 1));
    return block_read(pieces, NULL, decompressor, &segment);
}

static void test_blank_definitions(void) {
    g_assert_cmpint(read_blank_piece(1, 1), ==, 0);
    g_assert_cmpint(read_blank_piece(1000, 1), ==, -EBADMSG);
    g_assert_cmpint(read_blank_piece(1, 1000), ==, -EBADMSG);
}

static void test_rounding_is_unbiased(void) {
    const int n_draws = 100000;

    for (uint64_t weight = 3; weight < 1ULL << 50; weight = weight * 5 + 1) {
        double weights = 0, counts = 0, step = (double)weight / 64, error = step / 2 / sqrt(n_draws);

        for (int i = 0; i < n_draws; i++) {
            Sample sample = {.weight = weight, .count = (float)weight};

            rounding_apply(&sample, g_test_rand_int());
            g_assert_cmpuint(weight_decode(weight_encode(sample.weight)), ==, sample.weight);
            weights += (double)sample.weight;
            counts += sample.count;
        }
        g_assert_cmpfloat_with_epsilon(weights / n_draws, (double)weight, 5 * error);
        g_assert_cmpfloat_with_epsilon(counts / n_draws, (double)weight, 5 * error);
    }
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/history/round-trip", test_round_trip);
    g_test_add_func("/history/functions-that-are-nearly-equal", test_functions_that_are_nearly_equal);
    g_test_add_func("/history/blank-definitions", test_blank_definitions);
    g_test_add_func("/history/rounding-is-unbiased", test_rounding_is_unbiased);
    return g_test_run();
}
