int early;
