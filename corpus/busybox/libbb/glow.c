//config:config GLOW
//config:	bool "glow"
//config:	help
//config:	config is only a word here.
//config:
//config:config FEATURE_GLOW_COLOR
//config:	bool "Colours"
//config:	depends on GLOW && DESKTOP

//kbuild:lib-$(CONFIG_GLOW) += glow.o

#if ENABLE_GLOW /* expect: undead-block kbuild */
#endif
#if ENABLE_FEATURE_GLOW_COLOR && !ENABLE_DESKTOP /* expect: dead-block kconfig */
#endif
#ifdef ENABLE_DESKTOP
#endif

#define ENABLE_BY_HAND 0
#if ENABLE_BY_HAND
#endif

int a = 1 IF_FEATURE_GLOW_COLOR(+ 1) IF_NOT_DESKTOP(+ IF_NAMESIZE);
int b = 1 IF_FEATURE_GLOW_COLOUR(+ 1); /* expect: undefined-symbol missing did you mean FEATURE_GLOW_COLOR */
