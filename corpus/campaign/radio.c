int checksum(int word);

int transmit(int word)
{
#ifdef CONFIG_RADIO_RETRY
	word += checksum(word);
#endif
	return word;
}
