/* profd-gateway: what `profctl serve` becomes. It takes the same options. */
#include <locale.h>

#include "commands.h"
#include "message.h"

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "");
    argv[0] = "serve";
    return message_exit_status(command_serve(argv, SERVE_SUMMARY));
}
