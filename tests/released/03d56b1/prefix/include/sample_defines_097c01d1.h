/* Made by `orchestrate build`; do not edit. */
#define GREETING "two words" /**/
