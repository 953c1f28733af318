// Generated sources include this CANN header. On the simulator, the PTO headers supply what they use of it.
#pragma once
