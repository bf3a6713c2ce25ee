import java.util.Map;
import java.util.TreeMap;

/** Report slow|fast LINES: writes the lines of a sales report to nowhere. */
public class Report {
    static final TreeMap<String, Integer> regions = new TreeMap<>();

    static String slowLine(String region, int order, int cents) {
        return String.format("%s;%d;%d.%02d", region, order, cents / 100, cents % 100);
    }

    static String fastLine(String region, int order, int cents) {
        return region + ";" + order + ";" + cents / 100 + (cents % 100 < 10 ? ".0" : ".") + cents % 100;
    }

    public static void main(String[] arguments) {
        boolean isFast = arguments[0].equals("fast");
        long length = 0;
        for (int order = 0, count = Integer.parseInt(arguments[1]); order < count; order++) {
            String region = "region " + order % 50;
            regions.merge(region, 1, Integer::sum);
            length += (isFast ? fastLine(region, order, order % 9973) : slowLine(region, order, order % 9973)).length();
        }
        for (Map.Entry<String, Integer> region : regions.entrySet())
            length += region.getValue();
        System.out.println(length);
    }
}
