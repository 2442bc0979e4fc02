libs-y += board/
