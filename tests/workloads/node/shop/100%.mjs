export function pay(mark) {
  mark();
}
