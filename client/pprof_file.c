#include "pprof_file.h"

#include <zlib.h>

#include "descriptor.h"
#include "framing.h"
#include "message.h"

enum {
    CHUNK_BYTES = 1 << 18,
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    MEMORY_LEVEL = 8,
    COMPRESSION_LEVEL = 3, /* the default takes three times as long, to save a tenth */
};

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(gzFile, gzclose, NULL)

int pprof_file_read(const char *path, Profile **ret) {
    g_auto(gzFile) file = g_str_equal(path, "-") ? gzdopen(STDIN_FILENO, "r") : gzopen(path, "re");
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    const char *fault;
    int error;

    if (!file)
        return message_fail(-ENOENT, "cannot read %s: %s", path, g_strerror(errno));
    for (int n_read = CHUNK_BYTES; n_read == CHUNK_BYTES;) {
        guint size = bytes->len;

        if (size > MAX_RESPONSE_BYTES)
            return message_fail(-EFBIG, "cannot read %s: it holds more than the limit of 1 GB", path);
        n_read = gzread(file, g_byte_array_set_size(bytes, size + CHUNK_BYTES)->data + size, CHUNK_BYTES);
        g_byte_array_set_size(bytes, size + MAX(n_read, 0));
    }
    gzerror(file, &error);
    if (error != Z_OK)
        return message_fail(-EBADMSG, "cannot read %s: %s", path,
                            error == Z_ERRNO ? g_strerror(errno)
                                             : "it is cut short or damaged (copy or record it again)");
    int r = profile_decode(bytes->data, bytes->len, ret, &fault);
    return r < 0 ? message_fail(r, "cannot read %s: %s (-i takes pprof, as `profctl record` writes it)", path, fault)
                 : 0;
}

GBytes *pprof_file_encode(const Profile *profile, int value_index) {
    g_autoptr(GBytes) plain = profile_encode(profile);
    z_stream stream = {.next_in = (Bytef *)g_bytes_get_data(plain, NULL), .avail_in = g_bytes_get_size(plain)};

    deflateInit2(&stream, COMPRESSION_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    stream.avail_out = deflateBound(&stream, stream.avail_in);
    Bytef *packed = stream.next_out = g_malloc(stream.avail_out);
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    return g_bytes_new_take(packed, stream.total_out);
}
