says what it is and exits with status 2 when started by hand:
  start: without-socket

exits and removes its socket and folder when the coordinator dies:
  orphan: idle

ends a busy handler and its child process when the coordinator dies:
  orphan: busy
