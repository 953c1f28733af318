/* Made by `orchestrate build`; do not edit. */
#ifndef ORCHESTRATOR_sample_s_H
#define ORCHESTRATOR_sample_s_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* answer */
int32_t s_answer_call(void);

/* scale */
int32_t s_scale_width2_factor1em06_call(const float *x, float *out, int32_t n);
const char *s_scale_width2_factor1em06_last_error(void);
int32_t s_scale_width2_factor2p5_call(const float *x, float *out, int32_t n);
const char *s_scale_width2_factor2p5_last_error(void);
int32_t s_scale_width4_factor1em06_call(const float *x, float *out, int32_t n);
const char *s_scale_width4_factor1em06_last_error(void);
typedef int32_t (*s_scale_fn)(const float *x, float *out, int32_t n);
typedef struct s_scale_variant {
  const char *key;                  /* NULL after the last variant */
  const char *description;          /* every parameter, as `name=value` */
  s_scale_fn call;
  const char *(*last_error)(void);  /* NULL if the source has none */
  struct { int64_t width; double factor; } params;
} s_scale_variant;
/* NULL if no variant fits (width at_least, factor exact). */
s_scale_fn s_scale_find(int64_t width, double factor);
const s_scale_variant *s_scale_variants(void);
/* Where in the manifest to add a variant. */
#define s_scale_origin "kernels.yaml: kernels.scale.variants"

#ifdef __cplusplus
}
#endif

#endif
