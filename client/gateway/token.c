#include "token.h"

#include <gnutls/gnutls.h>
#include <stdint.h>
#include <sys/random.h>
#include <unistd.h>

#include "input.h"
#include "message.h"
#include "text.h"

enum {
    RANDOM_BYTES = 24,
    MAX_FILE_BYTES = 4096,
};

static int make_file(const char *path) {
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    uint8_t bytes[RANDOM_BYTES];

    if (getentropy(bytes, sizeof bytes) < 0)
        return message_fail(-errno, "cannot make a token: %s", g_strerror(errno));
    for (size_t i = 0; i < sizeof bytes; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    g_mkdir_with_parents(directory, 0700);
    if (!g_file_set_contents_full(path, g_string_append_c(text, '\n')->str, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
                                  &error))
        return message_fail(-EIO, "cannot write the token to %s: %s (give --token-file)", path, error->message);
    return 0;
}

int token_load(const char *path, char **ret) {
    g_autoptr(GString) bytes = NULL;

    if (access(path, F_OK) < 0 && errno == ENOENT && make_file(path) < 0)
        return -EIO;
    int r = input_load(path, "the token", MAX_FILE_BYTES, &bytes);
    if (r < 0)
        return r;
    g_autofree char *token = g_strstrip(text_decode(bytes->str, bytes->len));
    if (!*token || strpbrk(token, "\r\n"))
        return message_fail(-EBADMSG, "%s must have one line, the token (remove it to have one made)", path);
    *ret = g_steal_pointer(&token);
    return 0;
}

bool token_matches(const char *token, const char *offered) {
    g_autofree char *bare = g_strstrip(g_strdup(offered));

    return strlen(bare) == strlen(token) && gnutls_memcmp(bare, token, strlen(token)) == 0;
}
