#include "settings.h"

#include "descriptor.h"
#include "framing.h"
#include "log.h"
#include "record.h"

enum {
    MAX_FILE_BYTES = 1 << 20
};

typedef struct {
    const char *name;
    size_t offset;
    unsigned min, standard, max; /* from 0 to 1, it is a switch */
} Setting;

static const Setting SETTINGS[] = {
    {"frequency", offsetof(Settings, frequency_hz), 1, 49, MAX_FREQUENCY_HZ},
    {"stack.limit_kb", offsetof(Settings, stack_limit_kb), 8, 256, MAX_STACK_BYTES / 1024},
    {"recent.minutes", offsetof(Settings, recent_minutes), 1, 15, 24 * 60},
    {"recent.memory_mb", offsetof(Settings, recent_memory_mb), 4, 32, 16 * 1024},
    {"jvm.precise", offsetof(Settings, jvm_precise), 0, 0, 1},
    {"jvm.alloc", offsetof(Settings, jvm_alloc), 0, 1, 1},
    {"faults", offsetof(Settings, faults), 0, 1, 1},
};

Settings settings_default(void) {
    Settings settings = {0};

    for (const Setting *setting = SETTINGS; setting < SETTINGS + G_N_ELEMENTS(SETTINGS); setting++)
        G_STRUCT_MEMBER(unsigned, &settings, setting->offset) = setting->standard;
    return settings;
}

static bool parse_switch(const char *value, guint64 *ret) {
    static const char *const WORDS[] = {"off", "on", "no", "yes", "false", "true", "0", "1"};

    for (size_t i = 0; i < G_N_ELEMENTS(WORDS); i++) {
        *ret = i % 2;
        if (g_ascii_strcasecmp(value, WORDS[i]) == 0)
            return true;
    }
    return false;
}

int settings_set(Settings *settings, const char *name, const char *value, const char *where) {
    g_autoptr(GString) names = g_string_new(NULL);

    for (const Setting *setting = SETTINGS; setting < SETTINGS + G_N_ELEMENTS(SETTINGS); setting++) {
        guint64 number = 0;

        g_string_append_printf(names, "%s%s", names->len ? ", " : "", setting->name);
        if (g_ascii_strcasecmp(name, setting->name) != 0)
            continue;
        if (setting->max == 1 && !parse_switch(value, &number))
            return log_error(-EINVAL, "%s: %s must be on or off, not '%s'", where, name, value);
        if (setting->max > 1 && !g_ascii_string_to_unsigned(value, 10, setting->min, setting->max, &number, NULL))
            return log_error(-EINVAL, "%s: %s must be a whole number from %u to %u, not '%s'", where, name,
                             setting->min, setting->max, value);
        G_STRUCT_MEMBER(unsigned, settings, setting->offset) = number;
        return 0;
    }
    return log_error(-EINVAL, "%s: there is no setting '%s' (there are %s)", where, name, names->str);
}

int settings_parse(Settings *settings, char *line, const char *where) {
    line[strcspn(line, "#")] = '\0';
    if (!*g_strstrip(line))
        return 0;
    char *value = strchr(line, '=');
    if (!value)
        return log_error(-EINVAL, "%s: '%s' is not of the form `name = value`", where, line);
    *value++ = '\0';
    g_autofree char *unquoted = g_shell_unquote(g_strstrip(value), NULL);
    return settings_set(settings, g_strstrip(line), unquoted ? unquoted : value, where);
}

/* As UTF-8 with plain spaces, however an editor saved it. */
static char *decode(const char *bytes, size_t size) {
    bool is_utf16 = g_str_has_prefix(bytes, "\xff\xfe") || g_str_has_prefix(bytes, "\xfe\xff");
    g_autofree char *text = is_utf16 ? g_convert(bytes, (gssize)size, "UTF-8", "UTF-16", NULL, NULL, NULL) : NULL;
    g_autofree char *valid = text ? g_steal_pointer(&text) : g_utf8_make_valid(bytes, (gssize)size);

    return g_utf8_normalize(valid + (g_str_has_prefix(valid, "\xef\xbb\xbf") ? 3 : 0), -1, G_NORMALIZE_ALL_COMPOSE);
}

int settings_load(Settings *settings, const char *path, bool may_be_absent) {
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autofree char *bytes = g_malloc(MAX_FILE_BYTES + 2);
    ssize_t size = fd < 0 ? -1 : read(fd, bytes, MAX_FILE_BYTES + 1);
    Settings loaded = *settings;

    if (size < 0)
        return errno == ENOENT && may_be_absent ? 0 : log_error(-errno, "cannot read %s: %s", path, g_strerror(errno));
    if (size > MAX_FILE_BYTES)
        return log_error(-EFBIG, "cannot read %s: it is larger than 1 MB, so it is no configuration file", path);
    bytes[size] = '\0';
    g_autofree char *text = decode(bytes, size);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", text, 0, 0);
    for (int i = 0; lines[i]; i++) {
        g_autofree char *where = g_strdup_printf("%s:%d", path, i + 1);
        int r = settings_parse(&loaded, lines[i], where);

        if (r < 0)
            return r;
    }
    *settings = loaded;
    return 0;
}
