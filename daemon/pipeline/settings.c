#include "settings.h"

#include "cgroup.h"
#include "clock.h"
#include "descriptor.h"
#include "duration.h"
#include "framing.h"
#include "log.h"
#include "record.h"
#include "text.h"

enum {
    MAX_FILE_BYTES = 1 << 20,
    DAY_SECONDS = 24 * 60 * 60,
};

typedef enum {
    TYPE_NUMBER,
    TYPE_SWITCH,
    TYPE_DURATION,
    TYPE_LIST, /* each line adds to it */
    TYPE_PATHS,
} Type;

typedef struct {
    const char *name;
    size_t offset;
    Type type;
    unsigned min, standard, max;
} Setting;

#define AT(member) offsetof(Settings, member)

static const Setting SETTINGS[] = {
    {"frequency", AT(frequency_hz), TYPE_NUMBER, 1, 49, MAX_FREQUENCY_HZ},
    {"stack.limit_kb", AT(stack_limit_kb), TYPE_NUMBER, 8, 256, MAX_STACK_BYTES / 1024},
    {"recent.minutes", AT(recent_minutes), TYPE_NUMBER, 1, 15, 24 * 60},
    {"recent.memory_mb", AT(recent_memory_mb), TYPE_NUMBER, 4, 32, 16 * 1024},
    {"history", AT(history), TYPE_SWITCH, .standard = true},
    {"history.age", AT(history_age_seconds), TYPE_DURATION, 10, 7 * DAY_SECONDS, 3650 * DAY_SECONDS},
    {"history.size_mb", AT(history_size_mb), TYPE_NUMBER, 1, 1024, 1 << 20},
    {"history.min_free_mb", AT(history_min_free_mb), TYPE_NUMBER, 0, 256, 1 << 30},
    {"jvm.precise", AT(jvm_precise), TYPE_SWITCH},
    {"jvm.alloc", AT(jvm_alloc), TYPE_SWITCH, .standard = true},
    {"faults", AT(faults), TYPE_SWITCH, .standard = true},
    {"user.connections", AT(user_connections), TYPE_NUMBER, 0, 16, 256},
    {"user.recordings", AT(user_recordings), TYPE_NUMBER, 0, 4, 16},
    {"user.frequency", AT(user_frequency_hz), TYPE_NUMBER, 0, 2000, MAX_FREQUENCY_HZ},
    {"wall.units", AT(wall_rules.include[RULE_UNITS]), TYPE_LIST},
    {"wall.containers", AT(wall_rules.include[RULE_CONTAINERS]), TYPE_LIST},
    {"wall.cgroups", AT(wall_rules.include[RULE_CGROUPS]), TYPE_PATHS},
    {"include.units", AT(rules.include[RULE_UNITS]), TYPE_LIST},
    {"include.containers", AT(rules.include[RULE_CONTAINERS]), TYPE_LIST},
    {"include.cgroups", AT(rules.include[RULE_CGROUPS]), TYPE_PATHS},
    {"exclude.units", AT(rules.exclude[RULE_UNITS]), TYPE_LIST},
    {"exclude.containers", AT(rules.exclude[RULE_CONTAINERS]), TYPE_LIST},
    {"exclude.cgroups", AT(rules.exclude[RULE_CGROUPS]), TYPE_PATHS},
};

#define NUMBER(settings, setting) G_STRUCT_MEMBER(_Atomic unsigned, settings, (setting)->offset)

Settings settings_default(void) {
    Settings settings = {0};

    for (const Setting *setting = SETTINGS; setting < SETTINGS + G_N_ELEMENTS(SETTINGS); setting++)
        if (setting->type < TYPE_LIST)
            NUMBER(&settings, setting) = setting->standard;
    settings.recent_memory_mb = MAX(settings.recent_memory_mb, sysconf(_SC_NPROCESSORS_ONLN));
    return settings;
}

void settings_clear(Settings *settings) {
    rules_clear(&settings->rules);
    rules_clear(&settings->wall_rules);
}

void settings_assign(Settings *settings, const Settings *from) {
    for (const Setting *setting = SETTINGS; setting < SETTINGS + G_N_ELEMENTS(SETTINGS); setting++)
        if (setting->type < TYPE_LIST)
            NUMBER(settings, setting) = NUMBER(from, setting);
    settings_clear(settings);
    settings->rules = rules_copy(&from->rules);
    settings->wall_rules = rules_copy(&from->wall_rules);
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

static bool parse_duration(const Setting *setting, const char *value, guint64 *ret_seconds) {
    int64_t duration_ns = 0;

    /* Whoever writes a bare 30 means days, and would lose all but half a minute. */
    if (strpbrk(value, "smhdwSMHDW") && duration_parse(value, &duration_ns))
        *ret_seconds = duration_ns / NS_PER_SECOND;
    return *ret_seconds >= setting->min && *ret_seconds <= setting->max;
}

/* A cgroup may be given by its directory. */
static char *to_cgroup_path(const char *name) {
    g_autofree char *path = g_canonicalize_filename(name, "/");
    size_t root_length = cgroup_is_within(path, cgroup_root(false)) ? strlen(cgroup_root(false)) : 0;

    return g_strdup(path[root_length] ? path + root_length : "/");
}

static void extend_list(char ***list, const char *value, Type type) {
    g_autoptr(GStrvBuilder) longer = g_strv_builder_new();
    g_auto(GStrv) words = g_strsplit_set(value, ",; \t\"'", -1);

    if (*list)
        g_strv_builder_addv(longer, (const char **)*list);
    for (char **word = words; *word; word++) {
        g_autofree char *path = type == TYPE_PATHS ? to_cgroup_path(*word) : NULL;

        if (**word)
            g_strv_builder_add(longer, path ? path : *word);
    }
    g_strfreev(*list);
    *list = g_strv_builder_end(longer);
}

static int assign(Settings *settings, const Setting *setting, const char *value, const char *where) {
    guint64 number = 0;

    if (setting->type >= TYPE_LIST) {
        extend_list(G_STRUCT_MEMBER_P(settings, setting->offset), value, setting->type);
        return 0;
    }
    g_autofree char *unquoted = g_shell_unquote(value, NULL);
    value = unquoted ? g_strstrip(unquoted) : value;
    if (setting->type == TYPE_SWITCH && !parse_switch(value, &number))
        return log_error(-EINVAL, "%s: %s must be on or off, not '%s'", where, setting->name, value);
    if (setting->type == TYPE_DURATION && !parse_duration(setting, value, &number))
        return log_error(-EINVAL, "%s: %s must be a time with its unit, such as 36h, from %us to %ud, not '%s'", where,
                         setting->name, setting->min, setting->max / DAY_SECONDS, value);
    if (setting->type == TYPE_NUMBER &&
        !g_ascii_string_to_unsigned(value, 10, setting->min, setting->max, &number, NULL))
        return log_error(-EINVAL, "%s: %s must be a whole number from %u to %u, not '%s'", where, setting->name,
                         setting->min, setting->max, value);
    NUMBER(settings, setting) = number;
    return 0;
}

int settings_set(Settings *settings, const char *name, const char *value, const char *where) {
    g_autoptr(GString) names = g_string_new(NULL);

    for (const Setting *setting = SETTINGS; setting < SETTINGS + G_N_ELEMENTS(SETTINGS); setting++) {
        if (g_ascii_strcasecmp(name, setting->name) == 0)
            return assign(settings, setting, value, where);
        g_string_append_printf(names, "%s%s", names->len ? ", " : "", setting->name);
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
    return settings_set(settings, g_strstrip(line), g_strstrip(value), where);
}

int settings_load(Settings *settings, const char *path, bool may_be_absent) {
    scoped_fd fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) bytes = NULL;

    int r = fd < 0 ? -errno : descriptor_read_rest(fd, MAX_FILE_BYTES, &bytes);
    if (r == -EFBIG)
        return log_error(r, "cannot read %s: it is larger than 1 MB, so it is no configuration file", path);
    if (!bytes)
        return r == -ENOENT && may_be_absent ? 0 : log_error(r, "cannot read %s: %s", path, g_strerror(-r));
    g_autofree char *text = text_decode(bytes->str, bytes->len);
    g_auto(GStrv) lines = g_regex_split_simple("\r\n?|\n", text, 0, 0);
    for (int i = 0; lines[i]; i++) {
        g_autofree char *where = g_strdup_printf("%s:%d", path, i + 1);

        r = settings_parse(settings, lines[i], where);
        if (r < 0)
            return r;
    }
    return 0;
}
