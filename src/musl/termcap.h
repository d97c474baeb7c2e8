// The termcap interface, as far as libedit uses it. The static build of libedit includes this.
#pragma once

int tgetent(const char *unused, const char *terminal);
int tgetflag(const char *name);
int tgetnum(const char *name);
char *tgetstr(const char *name, char **unused);
char *tgoto(const char *control, int column, int row);
int tputs(const char *control, int lines, int (*put)(int));
