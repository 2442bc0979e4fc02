#ifdef X
#endif
#endif /* problem: no #if */
