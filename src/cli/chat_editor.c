#include "cli/chat_editor.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "cli/console.h"

// A terminal that is asked to puts marks around pasted text.
#define MARK_PASTES "\033[?2004h"
#define UNMARK_PASTES "\033[?2004l"
#define PASTE_START "\033[200~"
#define PASTE_END L"\033[201~"

// libedit's own end of a line can be reached only through a key, so it gets one that nobody types.
#define SEND "\030\n"

enum { HISTORY_LENGTH = 1000 };

struct cli_editor {
    EditLine *line;
    History *history;
    FILE *screen;
    const char *prompt;
    const char *draft; // Until it is in the line.
};

static volatile sig_atomic_t resized, resumed;

static void on_terminal_change(int number) {
    *(number == SIGWINCH ? &resized : &resumed) = true;
}

static cli_editor *editor_of(EditLine *line) {
    void *editor;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *give_prompt(EditLine *line) {
    return editor_of(line)->prompt;
}

static void catch_up(cli_editor *editor) {
    if (resized)
        el_resize(editor->line);
    if (resumed) { // The shell has had the terminal.
        el_set(editor->line, EL_PREP_TERM, 0);
        el_set(editor->line, EL_PREP_TERM, 1);
        fputs(MARK_PASTES, editor->screen);
    }
    if (editor->draft)
        el_insertstr(editor->line, editor->draft);
    if (resumed || editor->draft) {
        fputs("\r", editor->screen);
        el_set(editor->line, EL_REFRESH);
    }
    resized = resumed = false;
    editor->draft = NULL;
}

// Signals arrive only within the wait, so that none is missed just before it.
static bool read_byte(cli_editor *editor, char *byte) {
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    for (int ready = 0; ready <= 0;) {
        catch_up(editor);
        pthread_sigmask(SIG_BLOCK, &all, &usual);
        errno = EINTR;
        if (!cli_interrupted())
            ready = ppoll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, NULL, &usual);
        bool failed = ready < 0 && errno != EINTR;
        pthread_sigmask(SIG_SETMASK, &usual, NULL);
        if (failed || cli_interrupted())
            return false;
    }
    return read(STDIN_FILENO, byte, 1) == 1;
}

static int read_character(EditLine *line, wchar_t *character) {
    mbstate_t state = {0};
    for (char byte; read_byte(editor_of(line), &byte);) {
        size_t status = mbrtowc(character, &byte, 1, &state);
        if (status == (size_t)-1)
            *character = L'\uFFFD';
        if (status != (size_t)-2)
            return 1;
    }
    return 0;
}

static unsigned char break_line(EditLine *line, int key) {
    (void)key;
    el_insertstr(line, "\n");
    return CC_REFRESH;
}

// A phone's keyboard has no Alt, so a backslash before Enter breaks the line too.
static unsigned char enter(EditLine *line, int key) {
    const LineInfoW *info = el_wline(line);
    if (info->cursor > info->buffer && info->cursor[-1] == L'\\') {
        el_deletestr(line, 1);
        return break_line(line, key);
    }
    el_wpush(line, L"" SEND);
    return CC_NORM;
}

static bool ends_with(const LineInfoW *info, const wchar_t *end) {
    size_t size = wcslen(end);
    return (size_t)(info->cursor - info->buffer) >= size &&
           wmemcmp(info->cursor - size, end, size) == 0;
}

static unsigned char paste(EditLine *line, int key) {
    (void)key;
    wchar_t partner = 0; // The terminal's driver may swap CR and LF, so a pair comes in any order.
    for (wchar_t character; el_wgetc(line, &character) == 1;) {
        bool second = partner && character == partner;
        bool newline = character == L'\r' || character == L'\n';
        partner = newline && !second ? L'\r' + L'\n' - character : 0;
        if (!second)
            el_winsertstr(line, (wchar_t[]){newline ? L'\n' : character, 0});
        if (ends_with(el_wline(line), PASTE_END)) {
            el_deletestr(line, (int)wcslen(PASTE_END));
            break;
        }
    }
    return CC_REFRESH;
}

static void set_up(cli_editor *editor) {
    static const char *const keys[][2] = {
        {"\n", "enter"},
        {"\r", "enter"},
        {SEND, "ed-newline"},
        {"\033\n", "break-line"},
        {"\033\r", "break-line"},
        {PASTE_START, "paste"},
        {"\t", "ed-insert"},
        {"^W", "ed-delete-prev-word"},
        {"^R", "em-inc-search-prev"},
        {"\033[3~", "ed-delete-next-char"},
    };
    EditLine *line = editor->line;
    history(editor->history, &(HistEvent){0}, H_SETSIZE, HISTORY_LENGTH);
    history(editor->history, &(HistEvent){0}, H_SETUNIQUE, 1);
    el_set(line, EL_CLIENTDATA, editor);
    el_set(line, EL_HIST, history, editor->history);
    el_set(line, EL_PROMPT, give_prompt);
    el_set(line, EL_GETCFN, read_character);
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_ADDFN, "enter", "Send the message", enter);
    el_set(line, EL_ADDFN, "break-line", "Start another line", break_line);
    el_set(line, EL_ADDFN, "paste", "Take pasted text as it is", paste);
    for (size_t i = 0; i < PT_COUNT(keys); i++)
        el_set(line, EL_BIND, keys[i][0], keys[i][1], NULL);
    struct sigaction action = {.sa_handler = on_terminal_change, .sa_flags = SA_RESTART};
    sigaction(SIGWINCH, &action, NULL);
    sigaction(SIGCONT, &action, NULL);
}

cli_editor *cli_editor_open(pt_error *error) {
    cli_editor *editor = pt_allocate(1, sizeof *editor, error);
    if (!editor)
        return NULL;
    setlocale(LC_CTYPE, "C.UTF-8"); // All our text is UTF-8, whatever the environment says.
    editor->screen = isatty(STDOUT_FILENO) ? stdout : stderr;
    editor->history = history_init();
    editor->line = el_init("palmtune", stdin, editor->screen, stderr);
    if (!editor->history || !editor->line) {
        pt_error_set(error, "out of memory for the line editor");
        cli_editor_close(editor);
        return NULL;
    }
    set_up(editor);
    return editor;
}

void cli_editor_close(cli_editor *editor) {
    fputs(UNMARK_PASTES, editor->screen);
    if (editor->line)
        el_end(editor->line);
    if (editor->history)
        history_end(editor->history);
    free(editor);
}

bool cli_editor_read(cli_editor *editor, const char *prompt, const char *draft, pt_buffer *text) {
    editor->prompt = prompt;
    editor->draft = draft;
    resumed = false;
    // The marks stay on during a reply, so that what is pasted meanwhile is one message too.
    fputs(MARK_PASTES "\n", editor->screen);
    // Before the prompt shows, so that no key typed at it is taken by the terminal's driver.
    el_set(editor->line, EL_PREP_TERM, 1);
    const char *typed = el_gets(editor->line, &(int){0});
    pt_buffer_cut(text, 0);
    if (typed && !cli_interrupted()) {
        size_t size = strlen(typed);
        pt_buffer_add(text, (pt_span){typed, size - (size && typed[size - 1] == '\n')});
        return true;
    }
    fputs("\n", editor->screen);
    return cli_dismiss_ctrl_c();
}

void cli_editor_remember(cli_editor *editor, const char *text) {
    history(editor->history, &(HistEvent){0}, H_ENTER, text);
}
