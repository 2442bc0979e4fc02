int dim(int level)
{
	return level;
}
