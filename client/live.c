#include "live.h"

#include <curses.h>
#include <poll.h>
#include <unistd.h>

#include "clock.h"
#include "message.h"
#include "source.h"
#include "summary.h"
#include "tree_view.h"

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
    Question question;
    Source source;
    Ranking ranking;
    GString *filter;
    char *message;
    bool is_typing;
    bool is_paused;
    unsigned window;
    int first_row;
    int chosen_row;
    char *chosen;   /* its name, if it is a function */
    GRegex *opened; /* the function whose callers and callees are shown, or NULL */
    uint64_t due_ns;
} Live;

static int fetch(Live *live) {
    Wire__Query query = question_query(&live->question);

    if (live->window)
        query.since_ns = (int64_t)(clock_read_ns(CLOCK_REALTIME) - WINDOWS_SECONDS[live->window] * NS_PER_SECOND);
    g_clear_pointer(&live->message, g_free);
    live->question.wants_lines = live->ranking.grouping->by_line;
    int r = source_query(&live->source, &query);
    live->due_ns = clock_now_ns() + REFRESH_MS * NS_PER_MS;
    return r;
}

static void draw_line(int y, const char *text, attr_t attributes) {
    mvinsstr(y, 0, text);
    mvchgat(y, 0, -1, attributes, 0, NULL);
}

static char *format_ranking(Live *live, int height, char **ret_summary) {
    live->first_row = CLAMP(live->first_row, live->chosen_row - height + 1, live->chosen_row);
    live->ranking.filter = live->filter->str;
    live->ranking.limit = live->first_row + height;
    g_autoptr(json_t) report = ranking_report(&live->ranking, live->source.profile, live->source.value_index);
    json_t *rows = json_object_get(report, "rows");
    const json_t *chosen =
        json_array_get(rows, live->chosen_row = MAX(MIN(live->chosen_row, (int)json_array_size(rows) - 1), 0));

    g_free(live->chosen);
    live->chosen = chosen && live->ranking.grouping == GROUPINGS ? g_strdup(sheet_string(chosen, "name")) : NULL;
    live->first_row = MAX((int)json_array_size(rows) - height, 0);
    *ret_summary = summary_format(report);
    for (int i = 0; i < live->first_row; i++)
        json_array_remove(rows, 0);
    return ranking_format_table(report);
}

static char *format_calls(Live *live, char **ret_summary) {
    g_autoptr(json_t) report = tree_view_report(live->source.profile, live->source.value_index,
                                                (TreeShape){false, live->opened}, DEFAULT_MIN_PERCENT);
    g_autofree char *text = tree_view_format(report);
    const char *first = text, *end;

    *ret_summary = summary_format(report);
    for (live->first_row = 0; live->first_row < live->chosen_row && (end = strchr(first, '\n')) && end[1];
         first = end + 1)
        live->first_row++;
    live->chosen_row = live->first_row;
    return g_strdup(first);
}

static void draw(Live *live) {
    int height = MAX(LINES - HEADER_LINES - FOOTER_LINES, 1);
    g_autofree char *summary = NULL;
    g_autofree char *table = live->opened ? format_calls(live, &summary) : format_ranking(live, height, &summary);
    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    g_autofree char *filter = g_utf8_make_valid(live->filter->str, -1);
    g_autofree char *footer =
        live->opened ? g_strdup("q quit  Esc back  arrows scroll")
        : live->is_typing || *filter
            ? g_strdup_printf("Filter: %s%s", filter, live->is_typing ? "_" : "   (Esc clears it, q quits)")
            : g_strdup_printf("q quit  Enter calls  / filter  s/t/n sort  b by  w window  space %s",
                              live->is_paused ? "resume" : "pause");

    erase();
    draw_line(0, summary, A_BOLD);
    draw_line(1,
              live->message                              ? live->message
              : live->source.profile->message->n_samples ? ""
                                                         : "No samples yet.",
              A_NORMAL);
    for (int i = 0; lines[i] && i <= height; i++)
        draw_line(HEADER_LINES - 1 + i, lines[i],
                  live->opened                                  ? A_NORMAL
                  : !i                                          ? A_REVERSE
                  : i - 1 == live->chosen_row - live->first_row ? A_BOLD | A_UNDERLINE
                                                                : A_NORMAL);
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

static void toggle_calls(Live *live) {
    g_autofree char *escaped = live->chosen && !live->opened ? g_regex_escape_string(live->chosen, -1) : NULL;
    g_autofree char *whole = escaped ? g_strconcat("^", escaped, "$", NULL) : NULL;

    if (!whole && !live->opened)
        return;
    g_clear_pointer(&live->opened, g_regex_unref);
    live->opened = whole ? g_regex_new(whole, G_REGEX_RAW, 0, NULL) : NULL;
    live->first_row = live->chosen_row = 0;
}

/* False to quit. */
static bool press_key(Live *live, int key) {
    if ((key == ESCAPE && live->opened) || ((key == '\n' || key == KEY_ENTER) && !live->is_typing)) {
        toggle_calls(live);
    } else if (key == ESCAPE) {
        g_string_truncate(live->filter, 0);
        live->is_typing = false;
    } else if (live->is_typing) {
        type_key(live, key);
    } else if (key == 's' || key == 't' || key == 'n') {
        live->ranking.sort = key == 's' ? SORT_SELF : key == 't' ? SORT_TOTAL : SORT_NAME;
    } else if (key == 'b') {
        live->ranking.grouping = live->ranking.grouping[1].name ? live->ranking.grouping + 1 : GROUPINGS;
        live->due_ns = 0;
    } else if (key == 'w') {
        live->window = (live->window + 1) % G_N_ELEMENTS(WINDOWS_SECONDS);
        live->due_ns = 0;
    } else if (key == KEY_UP || key == KEY_DOWN || key == KEY_PPAGE || key == KEY_NPAGE) {
        int distance = key == KEY_UP || key == KEY_DOWN ? 1 : LINES - HEADER_LINES - FOOTER_LINES;

        live->chosen_row = MAX(live->chosen_row + (key == KEY_UP || key == KEY_PPAGE ? -distance : distance), 0);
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
    Live live = {*question, source_make(&live.question), ranking, filter};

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
    g_free(live.chosen);
    g_clear_pointer(&live.opened, g_regex_unref);
    return source_close(&live.source, r);
}
