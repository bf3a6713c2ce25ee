import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;

/** Clients PORT: keeps an H2 server on this machine busy. It prints a line once the table is full. */
public class Clients {
    public static void main(String[] arguments) throws Exception {
        Connection connection = DriverManager.getConnection("jdbc:h2:tcp://127.0.0.1:" + arguments[0] + "/mem:shop");
        connection.createStatement().execute(
            "create table sale(id int primary key, item varchar, price int) as "
            + "select x, concat('item ', mod(x * 7919, 997)), mod(x, 101) from system_range(1, 20000)");
        PreparedStatement change =
            connection.prepareStatement("update sale set price = price + 1 where id between ? and ? + 100");
        PreparedStatement report = connection.prepareStatement(
            "select item, sum(price) from sale where id > ? and item like '%1%' group by item order by 2 desc limit 10");
        System.out.println("ready");
        for (int round = 0;; round++) {
            change.setInt(1, round * 31 % 19000);
            change.setInt(2, round * 31 % 19000);
            change.execute();
            report.setInt(1, round % 10000);
            try (ResultSet rows = report.executeQuery()) {
                rows.next();
            }
        }
    }
}
