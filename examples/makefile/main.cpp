int print_squares(float first);

int main() { return print_squares(1); }
