int checksum(int word)
{
	return word % 251;
}
