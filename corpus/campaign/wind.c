struct gust {
	int speed;
#ifndef CONFIG_NAUTICAL
	int scale;
#endif
};

int wind(const struct gust *gust)
{
	return gust->speed * gust->scale;
}
