#if 0
#ifdef CONFIG_TYPO
#endif
#if this is not C
#endif
#else
#endif

#if 1
#elif defined(CONFIG_A)
#else
#endif

#if 0 && defined(CONFIG_A)
#endif

#define VERBOSE
#ifdef VERBOSE
#endif

#undef CONFIG_TRACE_BY_HAND
#ifdef CONFIG_TRACE_BY_HAND
#endif

/* #define CONFIG_OFFERED */
#ifdef CONFIG_OFFERED
#endif

#ifndef CONFIG_ALWAYS
#error "this cannot be"
#endif

#ifdef CONFIG_ALWAYS
int fine;
#else
/* nor can this */
# error "nor can this"
#endif

#ifdef CHANGES
#undef CHANGES
#ifndef CHANGES
#endif
#endif

#ifndef FROM_HEADER
#include "switch.h"
#ifdef FROM_HEADER
#endif
#endif

#ifdef CONFIG_SET_BY_HEADER
#endif

#undef CONFIG_PINNED
#include "pinned.h"
