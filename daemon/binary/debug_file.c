#include "debug_file.h"

#include <lzma.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zlib.h>

#include "cursor.h"
#include "descriptor.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

enum {
    BLOCK_BYTES = 64 * 1024,
    MAX_CHECKSUMMED_BYTES = INT32_MAX,
    MAX_EMBEDDED_BYTES = 64 << 20,
    MAX_DECODER_BYTES = 128 << 20,
};

static bool has_checksum(int fd, uint32_t expected) {
    g_autofree uint8_t *block = g_malloc(BLOCK_BYTES);
    uLong checksum = 0;

    for (ssize_t n_read; (n_read = read(fd, block, BLOCK_BYTES)) > 0;)
        checksum = crc32(checksum, block, n_read);
    return checksum == expected;
}

static bool belongs_to(const Image *image, int fd, uint32_t checksum, int debug_fd, Image *debug) {
    struct stat own, other;

    /* A file must not be a way to the symbols of one that its owner cannot read. */
    if (fstat(fd, &own) < 0 || fstat(debug_fd, &other) < 0 ||
        (!(other.st_mode & S_IROTH) && other.st_uid != own.st_uid))
        return false;
    if (image_read(debug_fd, debug) < 0 || !debug->sections[SECTION_SYMTAB].size)
        return false;
    if (*image->build_id)
        return g_str_equal(image->build_id, debug->build_id);
    return other.st_size <= MAX_CHECKSUMMED_BYTES && has_checksum(debug_fd, checksum);
}

static GPtrArray *list_candidates(const Image *image, int fd, const char *path, uint32_t *ret_checksum) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GBytes) section = image_load_section(image, fd, SECTION_DEBUGLINK);
    g_autofree char *directory = g_path_get_dirname(path);

    if (strlen(image->build_id) > 2)
        g_ptr_array_add(
            paths, g_strdup_printf(DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", image->build_id, image->build_id + 2));
    if (!section)
        return paths;
    Cursor link = cursor_make(g_bytes_get_data(section, NULL), g_bytes_get_size(section));
    const char *name = cursor_string(&link);
    cursor_seek(&link, (link.position + 3) / 4 * 4);
    *ret_checksum = cursor_u32(&link);
    if (!link.failed && !strchr(name, '/')) {
        g_ptr_array_add(paths, g_build_filename(directory, name, NULL));
        g_ptr_array_add(paths, g_build_filename(directory, ".debug", name, NULL));
        g_ptr_array_add(paths, g_build_filename(DEBUG_DIRECTORY, directory, name, NULL));
    }
    return paths;
}

int debug_file_open(const Image *image, int fd, const char *path, int root_fd, Image *ret_image) {
    uint32_t checksum = 0;
    g_autoptr(GPtrArray) paths = list_candidates(image, fd, path, &checksum);
    scoped_fd own_root_fd = open("/", O_PATH | O_CLOEXEC);
    scoped_fd host_root_fd = open(HOST_ROOT, O_PATH | O_CLOEXEC);
    int roots[] = {root_fd, own_root_fd, host_root_fd};

    for (size_t root = root_fd < 0; root < G_N_ELEMENTS(roots); root++) {
        for (guint i = 0; i < paths->len; i++) {
            scoped_fd debug_fd = descriptor_open_in_root(roots[root], paths->pdata[i]);

            if (debug_fd >= 0 && belongs_to(image, fd, checksum, debug_fd, ret_image))
                return g_steal_fd(&debug_fd);
        }
    }
    return -ENOENT;
}

static int decompress(GBytes *compressed, int fd) {
    __attribute__((cleanup(lzma_end))) lzma_stream stream = LZMA_STREAM_INIT;
    g_autofree uint8_t *block = g_malloc(BLOCK_BYTES);
    lzma_ret state = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);

    stream.next_in = g_bytes_get_data(compressed, &stream.avail_in);
    while (state == LZMA_OK && stream.total_out < MAX_EMBEDDED_BYTES) {
        stream.next_out = block;
        stream.avail_out = BLOCK_BYTES;
        state = lzma_code(&stream, LZMA_FINISH);
        if (write(fd, block, BLOCK_BYTES - stream.avail_out) < 0)
            return -errno;
    }
    return state == LZMA_STREAM_END ? 0 : -EBADMSG;
}

int debug_file_open_embedded(const Image *image, int fd, Image *ret_image) {
    g_autoptr(GBytes) compressed = image_load_section(image, fd, SECTION_DEBUGDATA);

    if (!compressed)
        return -ENOENT;
    scoped_fd embedded_fd = memfd_create("minidebuginfo", MFD_CLOEXEC);
    if (embedded_fd < 0 || decompress(compressed, embedded_fd) < 0 || image_read(embedded_fd, ret_image) < 0)
        return -EBADMSG;
    return g_steal_fd(&embedded_fd);
}
