#include "live.h"

#include <curses.h>
#include <poll.h>
#include <unistd.h>

#include "clock.h"
#include "message.h"
#include "source.h"

enum {
    REFRESH_MS = 1000,
    HEADER_LINES = 3,
    FOOTER_LINES = 1,
    ESCAPE = 27,
    DELETE = 127,
    ESCAPE_DELAY_MS = 25,
};

static const int WINDOWS_SECONDS[] = {DEFAULT_WINDOW_SECONDS, 5, 600};

typedef struct {
    const Question *question;
    Source source;
    Ranking ranking;
    GString *filter;
    char *message;
    bool is_typing;
    bool is_paused;
    unsigned window;
    int first_row;
    uint64_t due_ns;
} Live;

static int fetch(Live *live) {
    Wire__Query query = question_query(live->question);

    if (live->window)
        query.since_ns = (int64_t)(clock_read_ns(CLOCK_REALTIME) - WINDOWS_SECONDS[live->window] * NS_PER_SECOND);
    g_clear_pointer(&live->message, g_free);
    int r = source_query(&live->source, &query);
    live->due_ns = clock_now_ns() + REFRESH_MS * NS_PER_MS;
    return r;
}

static void draw_line(int y, const char *text, attr_t attributes) {
    mvinsstr(y, 0, text);
    mvchgat(y, 0, -1, attributes, 0, NULL);
}

static void draw(Live *live) {
    int height = MAX(LINES - HEADER_LINES - FOOTER_LINES, 1);

    live->ranking.filter = live->filter->str;
    live->ranking.limit = live->first_row + height;
    g_autoptr(json_t) report = ranking_report(&live->ranking, live->source.profile, live->source.value_index);
    json_t *rows = json_object_get(report, "rows");
    live->first_row = MAX((int)json_array_size(rows) - height, 0);
    g_autofree char *summary = ranking_format_summary(report);
    for (int i = 0; i < live->first_row; i++)
        json_array_remove(rows, 0);
    g_autofree char *table = ranking_format_table(report);
    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    g_autofree char *filter = g_utf8_make_valid(live->filter->str, -1);
    g_autofree char *footer =
        live->is_typing || *filter
            ? g_strdup_printf("Filter: %s%s", filter, live->is_typing ? "_" : "   (Esc clears it, q quits)")
            : g_strdup_printf("q quit  / filter  s/t/n sort: self/total/name  b by  w window  space %s",
                              live->is_paused ? "resume" : "pause");

    erase();
    draw_line(0, summary, A_BOLD);
    draw_line(1,
              live->message                              ? live->message
              : live->source.profile->message->n_samples ? ""
                                                         : "No samples yet.",
              A_NORMAL);
    for (int i = 0; lines[i] && i <= height; i++)
        draw_line(HEADER_LINES - 1 + i, lines[i], i ? A_NORMAL : A_REVERSE);
    draw_line(LINES - 1, footer, A_REVERSE);
    refresh();
}

static void type_key(Live *live, int key) {
    if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
        const char *last = g_utf8_find_prev_char(live->filter->str, live->filter->str + live->filter->len);

        g_string_truncate(live->filter, last ? last - live->filter->str : 0);
    } else if (key == '\n' || key == KEY_ENTER) {
        live->is_typing = false;
    } else if (key >= ' ' && key <= UCHAR_MAX) {
        g_string_append_c(live->filter, (char)key);
    }
}

/* False to quit. */
static bool press_key(Live *live, int key) {
    if (key == ESCAPE) {
        g_string_truncate(live->filter, 0);
        live->is_typing = false;
    } else if (live->is_typing) {
        type_key(live, key);
    } else if (key == 's' || key == 't' || key == 'n') {
        live->ranking.sort = key == 's' ? SORT_SELF : key == 't' ? SORT_TOTAL : SORT_NAME;
    } else if (key == 'b') {
        live->ranking.grouping = live->ranking.grouping[1].name ? live->ranking.grouping + 1 : GROUPINGS;
    } else if (key == 'w') {
        live->window = (live->window + 1) % G_N_ELEMENTS(WINDOWS_SECONDS);
        live->due_ns = 0;
    } else if (key == KEY_UP || key == KEY_DOWN || key == KEY_PPAGE || key == KEY_NPAGE) {
        int distance = key == KEY_UP || key == KEY_DOWN ? 1 : LINES - HEADER_LINES - FOOTER_LINES;

        live->first_row = MAX(live->first_row + (key == KEY_UP || key == KEY_PPAGE ? -distance : distance), 0);
    } else {
        live->is_typing = key == '/';
        live->is_paused ^= key == ' ';
        return key != 'q';
    }
    return true;
}

static bool has_hung_up(void) {
    return poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, 0) > 0;
}

static int interact(Live *live) {
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    for (;;) {
        int r = clock_now_ns() >= live->due_ns && !live->is_paused ? fetch(live) : 0;

        if (r < 0 && r != -EREMOTEIO)
            return r;
        draw(live);
        timeout(REFRESH_MS);
        int key = getch();
        if (key == ERR ? has_hung_up() : !press_key(live, key))
            return 0;
    }
}

int live_run(const Question *question, Ranking ranking) {
    g_autoptr(GString) filter = g_string_new(NULL);
    Live live = {.question = question, .source = SOURCE_NONE, .ranking = ranking, .filter = filter};

    int r = link_open_any(&live.source.link, question, 0);
    if (r >= 0)
        r = fetch(&live);
    SCREEN *screen = r < 0 ? NULL : newterm(NULL, stdout, stdin);
    if (!screen)
        return source_close(&live.source, r < 0 && r != -EINPROGRESS ? r : -ENOTTY);
    message_divert(&live.message);
    r = tigetstr("cup") ? interact(&live) : -ENOTTY;
    message_divert(NULL);
    endwin();
    delscreen(screen);
    if (r < 0 && live.message)
        message_print("%s", live.message);
    g_free(live.message);
    return source_close(&live.source, r);
}
