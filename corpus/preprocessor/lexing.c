/*
#ifdef CONFIG_IN_COMMENT
*/
// a continued comment \
#ifdef CONFIG_IN_LINE_COMMENT
const char *text = "/* no comment \
#ifdef CONFIG_IN_STRING";
const char quote = '"';
#define QUOTE(ifdef) \
	#ifdef
  #  ifdef /* spaced */ CONFIG_ONE /* expect: dead-block missing */
  #  endif
/* first */ #ifdef CONFIG_TWO // expect: dead-block missing
#endif
