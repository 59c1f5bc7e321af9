// Spends half a second in generated code.
public class Hot {
  static int hotMethod(int count) {
    int sum = 0;
    for (int i = 0; i < count; i++) sum = sum * 31 + (i ^ sum >> 3);
    return sum;
  }

  public static void main(String[] words) {
    int total = 0;
    for (int round = 0; round < 3000; round++) total += hotMethod(100000);
    System.out.println(ProcessHandle.current().pid() + " " + total);
  }
}
