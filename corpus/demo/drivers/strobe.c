int strobe(int hertz)
{
	return hertz;
}
