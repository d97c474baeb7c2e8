// Android has no database of terminals. Every one but "dumb" is taken to follow ECMA-48.
#include "musl/termcap.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

static bool dumb;

int tgetent(const char *unused, const char *terminal) {
    (void)unused;
    dumb = strcmp(terminal, "dumb") == 0;
    return 1;
}

// Lines wrap, but only when a character follows the last column.
int tgetflag(const char *name) {
    return strcmp(name, "am") == 0 || (!dumb && strcmp(name, "xn") == 0);
}

// The size is the only number, and libedit then asks the terminal itself.
int tgetnum(const char *name) {
    (void)name;
    return -1;
}

// libedit binds the usual codes of the arrow keys, Home and End by itself.
char *tgetstr(const char *name, char **unused) {
    static char *const controls[][2] = {
        {"bl", "\a"},       {"cd", "\033[J"},   {"ce", "\033[K"},   {"cl", "\033[H\033[2J"},
        {"dc", "\033[P"},   {"ho", "\033[H"},   {"nd", "\033[C"},   {"up", "\033[A"},
        {"DC", "\033[%dP"}, {"IC", "\033[%d@"}, {"LE", "\033[%dD"}, {"RI", "\033[%dC"},
        {"UP", "\033[%dA"},
    };
    (void)unused;
    for (size_t i = 0; !dumb && i < PT_COUNT(controls); i++)
        if (strcmp(name, controls[i][0]) == 0)
            return controls[i][1];
    return NULL;
}

// No control above has more than one parameter, which termcap passes as the row.
char *tgoto(const char *control, int column, int row) {
    static char filled[32];
    (void)column;
    snprintf(filled, sizeof filled, "\033[%d%c", row, control[strlen(control) - 1]);
    return filled;
}

int tputs(const char *control, int lines, int (*put)(int)) {
    (void)lines;
    for (; *control; control++)
        put(*control);
    return 0;
}
